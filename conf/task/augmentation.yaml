# @package _global_
# Classify texts from few labelled rows, write more rows, and find out whether they help.
defaults:
  - _self_
  - /augmenter: none

task:
  _target_: nlplab.tasks.augmentation.task.Augmentation
  min_confidence: 0.0   # a prediction below it gets the fallback label
  fallback: unknown
  small_rows: 2000      # a training file up to this size gives no rows away: it is cross-validated, and has no dev set
  folds: 5              # of that cross-validation

data:
  per_class: null       # use this many training rows, and dev rows, of each class, drawn by `seed`; unset: all
  columns:
    text: text
    label: label

# What all augmenters share. Their own keys are in conf/augmenter/.
augmenter:
  copies: 1             # new rows for each original
  balance: false        # instead, as many as bring every class up to the largest
  redraws: 4            # further attempts for a row that comes out as a copy, empty or with a marker
  lowercase: false      # lower-case what the generator reads and writes
  filter: false         # drop new rows that model=embedding, trained on the training rows, puts in another class
  filter_encoder:
    name: null          # unset: model.name if you chose one, else the default of model=embedding
    max_length: 128
    dropped_layers: null
    c: 30

when_toy:
  task:
    folds: 2
  data:
    per_class: 4
  augmenter:
    redraws: 1
