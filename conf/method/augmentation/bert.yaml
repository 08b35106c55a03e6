# @package _global_
# python -m nlplab task=augmentation model=bert
model:
  kind: bert
  _target_: nlplab.tasks.augmentation.classifiers.bert.Bert
  name: google-bert/bert-base-uncased   # any encoder's Hub id or folder, or a finished run
  max_length: 128         # tokens
  frozen_layers: null     # the bottom layers that are not trained
  dropout: 0.1
  min_steps: 150          # trained for, if trainer.max_epochs would give fewer
  kumar_schedule: false   # the paper's learning rate, which on few rows is zero after the warm-up
  auto:                   # for frozen_layers and optim.lr, while they are unset
    few_rows: 500         # with up to this many, new rows not counted, 8 of 12 layers are frozen; with more, none
    top_lr: 1.5e-4        # the rate above frozen layers
    lr: 4.0e-5            # and without any

optim:
  lr: null
  warmup: 0.1
  batch_size: 16

trainer:
  max_epochs: 3

when_toy:
  model:
    max_length: 32
    min_steps: 0
