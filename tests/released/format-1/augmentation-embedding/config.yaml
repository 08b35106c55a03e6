seed: 1
toy: false
out: augmentation-embedding
run: null
data:
  kind: files
  dir: null
  train: null
  dev: null
  test: null
  columns:
    text: text
    label: label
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
  max_rows: null
  per_class: null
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
  max_epochs: 3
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
  lr: 0.0001
  weight_decay: 0.01
  betas:
  - 0.9
  - 0.999
  eps: 1.0e-08
  schedule: linear
  warmup: 0.05
  batch_size: 32
  batch_tokens: null
  micro_batch_tokens: 8192
  patience: null
logger:
  kind: local
task:
  min_confidence: 0.0
  fallback: unknown
  small_rows: 2000
  folds: 5
  kind: augmentation
augmenter:
  copies: 1
  balance: false
  redraws: 4
  lowercase: false
  filter: false
  filter_encoder:
    name: sentence-transformers/all-mpnet-base-v2
    max_length: 128
    dropped_layers: null
    c: 30
  kind: none
model:
  kind: embedding
  name: tiny-encoder
  max_length: 128
  dropped_layers: null
  c: 30
mode:
  kind: train
  uses_devices: true
choices:
  experiment: null
  mode: train
  model: embedding
  data: files
  task: augmentation
  augmenter: none
  logger: local
  optim: default
  trainer: default
