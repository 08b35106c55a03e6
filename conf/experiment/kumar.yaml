# @package _global_
# Kumar et al. 2020 as published: 8 epochs for every arm, so the augmented ones train for longer.
# python -m nlplab experiment=kumar data=snips
defaults:
  - override /task: augmentation
  - override /model: bert
  - override /mode: study

study:
  arms: [none, duplicate, eda, backtranslation, cbert, bert_expand, bert_prepend, gpt2_context, bart_word, bart_span]
  repeats: 15
  judge:
    model: bert
  settings:
    backtranslation:
      name: [facebook/wmt19-en-de, facebook/wmt19-de-en]
    gpt2: &causal
      fit: {max_epochs: 25, lr: 4.0e-5, batch_size: 32}
    gpt2_context: *causal
    bart_word: &denoiser
      name: facebook/bart-large
      fit: {max_epochs: 30, lr: 1.0e-5, warmup: 60, batch_size: null}
    bart_span: *denoiser

data:
  per_class: [10]

augmenter:
  lowercase: true
  redraws: 0

model:
  max_length: 64
  frozen_layers: 0
  min_steps: 0
  kumar_schedule: true

optim:
  batch_size: 8
  warmup: 100

trainer:
  max_epochs: 8
  gradient_clip_val: null

when_toy:
  study:
    settings:
      bart_word:
        name: facebook/bart-base
      bart_span:
        name: facebook/bart-base
