seed: 1
toy: false
out: toxicity-lstm
run: null
data:
  kind: files
  dir: null
  train: null
  dev: null
  test: null
  columns:
    id: id
    text: comment_text
    target: target
    weight: null
    annotators: toxicity_annotator_count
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
  external:
    files: []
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
  max_epochs: 4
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
  lr: 0.03
  weight_decay: 0.0
  betas:
  - 0.9
  - 0.999
  eps: 1.0e-08
  schedule: constant
  warmup: 0.0
  batch_size: 64
  batch_tokens: null
  micro_batch_tokens: 8192
  patience: null
logger:
  kind: local
task:
  positive: []
  subtypes:
  - severe_toxicity
  - obscene
  - identity_attack
  - insult
  - threat
  identities:
  - male
  - female
  - homosexual_gay_or_lesbian
  - christian
  - jewish
  - muslim
  - black
  - white
  - psychiatric_or_mental_illness
  infer_identities: true
  min_identity_rows: 10
  identity_targets: true
  soft_targets: true
  target_weights: balanced
  sample_weights: none
  annotator_weights: false
  swapped_copies: false
  pair_loss: 0.0
  max_windows: 64
  write_subtypes: false
  write_flag: false
  min_precision: null
  max_fpr: null
  threshold: null
  kind: toxicity
model:
  kind: lstm
  hidden: 4
  max_length: 250
  dropout: 0.0
  epoch_decay: 0.7
  vectors:
    files: []
    frozen: true
  embedding: 4
  vocabulary:
    size: 100
    min_count: 2
  preprocess:
    lowercase: true
    remove_urls: true
    mentions: true
    slang: true
    starred: true
    punctuation: space
  slang:
    file: null
mode:
  kind: train
  uses_devices: true
choices:
  experiment: null
  mode: train
  model: lstm
  data: files
  task: toxicity
  logger: local
  optim: default
  trainer: default
