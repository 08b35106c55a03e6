seed: 1
toy: false
out: translation-combination
run: null
data:
  kind: files
  dir: null
  train: zh-en/train
  dev: zh-en/dev
  test: zh-en/test
  columns:
    source: null
    target: null
  encoding: utf-8
  format: null
  seed: 0
  dev_size: 0.1
  test_size: 0.1
  max_held_out: 2000
  split_by: null
  split_as: auto
  folds: null
  fold: 0
  max_rows: null
  mono:
    source: null
    target: null
  pool: null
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
  max_epochs: 14
  min_epochs: null
  max_steps: -1
  max_time: null
  accumulate_grad_batches: 1
  gradient_clip_val: 1.0
  val_check_interval: 1.0
  check_val_every_n_epoch: 1
  limit_train_batches: null
  limit_val_batches: 0
  log_every_n_steps: 1000
  enable_progress_bar: true
  deterministic: false
  fast_dev_run: false
optim:
  lr: 0.03
  weight_decay: 0.1
  betas:
  - 0.9
  - 0.98
  eps: 1.0e-09
  schedule: linear
  warmup: 0.1
  batch_size: 32
  batch_tokens: 2048
  micro_batch_tokens: 8192
  patience: null
  noam_factor: null
logger:
  kind: local
task:
  source: zh
  target: en
  bleu_tokenizer: null
  remove_overlap: true
  members: 1
  allow_sample: true
  kind: translation
mono:
  keep: 1
pool:
  method: cross_entropy
  keep: 0.5
  required: false
decode:
  method: beam
  beam: 2
  length_penalty: 1.0
  n_best: 1
  temperature: 1.0
  top_k: null
  length_ratio: 2.0
  length_extra: 10
ensemble:
  runs: []
filter:
  kind: none
  rules:
    segment: false
    min_words: null
    max_words: null
    max_ratio: null
    ratio_slack: 2
    truncated_ratio: null
    min_own_script: null
    max_foreign_script: null
    other_language: null
    urls: false
    broken: false
    copies: false
    repeats: false
  domain:
    files: null
  selection:
    method: null
    side: source
    keep: 0.5
    order: 2
  sentvec:
    method: null
    min_similarity: null
    name: sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2
    pooling: mean
    max_length: 128
    width: 256
    layers: 2
    dropout: 0.2
    epochs: 10
    lr: 0.002
model:
  kind: combination
  name: null
  max_length: 256
  label_smoothing: 0.1
  right_to_left: false
  bpe:
    joint: false
    source_size: null
    target_size: null
  techniques: []
  back_translation:
    method: beam
    beam: 4
    tagged: false
    ratio: 1.0
    length: 0.5
    rate: 1.0
  joint_training:
    rounds: 3
    n_best: 2
    length: 0.25
    rate: 0.5
  dual:
    method: beam
    samples: 2
    mono_share: 0.5
    lm_weight: 0.0
    duality_weight: 0.01
    lm_order: 3
    length: 0.25
    rate: 0.2
  agreement:
    rounds: 2
    method: greedy
    samples: 1
    weight: 1.0
    clip: 1.0
    length: 0.15
    rate: 0.2
  deliberation:
    draft_beam: 2
    policy_weight: 1.0
    first_weight: 1.0
    length: 0.25
    rate: 0.3
  width: 12
  heads: 2
  feed_forward: 24
  encoder_layers: 1
  decoder_layers: 1
  dropout: 0
  average_checkpoints: 3
  systems: {}
  runs:
  - translation-transformer
  n_best: 8
  selection: mira
  features:
  - system
  - lm
  - consensus
  - length
  lm_order: 2
  sentvec_pairs: 500000
  mira:
    epochs: 3
    cap: 0.01
    decay: 0.999
mode:
  kind: train
  uses_devices: true
choices:
  experiment: null
  mode: train
  model: combination
  data: files
  task: translation
  filter: none
  logger: local
  optim: default
  trainer: default
  size: laptop
