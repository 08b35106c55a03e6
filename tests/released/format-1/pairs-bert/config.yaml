seed: 1
toy: false
out: pairs-bert
run: null
data:
  kind: files
  dir: null
  train: null
  dev: null
  test: null
  columns:
    id: id
    question1: question1
    question2: question2
    is_duplicate: is_duplicate
    text: null
    duplicate_of: duplicate_of
  encoding: utf-8
  format: null
  seed: 0
  dev_size: 0.1
  test_size: 0.1
  max_held_out: null
  split_by: null
  split_as: auto
  folds: null
  fold: 0
  max_rows: 40
cache:
  dir: outputs/cache
  max_gb: null
  trunk: true
  checkpoint_seconds: 120
report:
  examples: false
  resamples: 50
  baseline: null
trainer:
  accelerator: auto
  devices: 1
  num_nodes: 1
  strategy: auto
  precision: 32-true
  max_epochs: 2
  min_epochs: null
  max_steps: -1
  max_time: null
  accumulate_grad_batches: 1
  gradient_clip_val: 1.0
  val_check_interval: 1.0
  check_val_every_n_epoch: 1
  limit_train_batches: null
  limit_val_batches: null
  log_every_n_steps: 10
  enable_progress_bar: true
  deterministic: false
  fast_dev_run: false
optim:
  lr: 0.003
  weight_decay: 0.01
  betas:
  - 0.9
  - 0.999
  eps: 1.0e-08
  schedule: linear
  warmup: 0.05
  batch_size: 64
  batch_tokens: null
  micro_batch_tokens: 8192
  patience: null
logger:
  kind: local
task:
  split: disjoint
  calibrate: true
  prior: null
  correction: shift
  min_precision: null
  threshold: null
  negatives:
    similar: 1
    random: 1
  memory_mb: 1000
  kind: pairs
model:
  kind: bert
  name: tiny-encoder
  max_length: 150
  pooling: mean
  metric:
    loss: n_pair
    epochs: 1
    batch_size: 64
    max_pairs: 100
    negatives: 3
    linked_negatives: true
    margin: 1.0
    scale: 20.0
  head:
    attention: true
    similarities: true
    widths:
    - 8
    - 4
    dropout: 0.3
  head_lr: 0.01
  n_pair_weight: 0.5
  encoder_dropout: false
  frozen_epochs: 0
  late_epochs: 0
  weighted_epochs: 0
  late_share: 0.5
  positive_weight: 0.37
  keep_best: true
mode:
  kind: train
  uses_devices: true
choices:
  experiment: null
  mode: train
  model: bert
  data: files
  task: pairs
  logger: local
  optim: default
  trainer: default
