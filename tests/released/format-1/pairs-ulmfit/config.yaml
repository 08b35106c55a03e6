seed: 1
toy: false
out: pairs-ulmfit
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
  max_epochs: 8
  min_epochs: null
  max_steps: -1
  max_time: null
  accumulate_grad_batches: 1
  gradient_clip_val: 1.0
  val_check_interval: 1.0
  check_val_every_n_epoch: 1
  limit_train_batches: null
  limit_val_batches: 0
  log_every_n_steps: 10
  enable_progress_bar: true
  deterministic: false
  fast_dev_run: false
optim:
  lr: 0.05
  weight_decay: 0.01
  betas:
  - 0.7
  - 0.99
  eps: 1.0e-08
  schedule: linear
  warmup: 0.05
  batch_size: 10
  batch_tokens: null
  micro_batch_tokens: 8192
  patience: null
logger:
  kind: local
task:
  split: disjoint
  calibrate: false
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
  kind: ulmfit
  max_length: 150
  vocabulary:
    size: 100
    min_count: 2
  sizes:
    embedding: 4
    hidden: 6
    layers: 3
  pretrain:
    files: []
    name: null
    subset: null
    revision: null
    max_rows: null
    epochs: 10
    lr: 0.003
  finetune:
    epochs: 1
    lr: 0.004
  language_model:
    window: 70
    batch_size: 64
    micro_batch_tokens: 2048
    activation_penalty: 2.0
    change_penalty: 1.0
    dropout:
      word: 0.02
      input: 0.25
      weight: 0.2
      hidden: 0.15
      output: 0.1
  dropout:
    word: 0.05
    input: 0.4
    weight: 0.5
    hidden: 0.3
    output: 0.4
  dropout_scale: 0.3
  rates:
    layer_ratio: 2.6
    cut_share: 0.1
    peak_ratio: 32
  gradual_unfreezing: true
  head:
    attention: false
    similarities: true
    widths:
    - 8
    - 4
    dropout: 0.3
mode:
  kind: train
  uses_devices: true
choices:
  experiment: null
  mode: train
  model: ulmfit
  data: files
  task: pairs
  logger: local
  optim: default
  trainer: default
