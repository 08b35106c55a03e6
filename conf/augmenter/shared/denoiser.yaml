# @package _global_
# What bart_word and bart_span share.
defaults:
  - fit
  - _self_

augmenter:
  _target_: nlplab.tasks.augmentation.augmenters.bart.Bart
  name: facebook/bart-base   # any encoder-decoder with a mask token; the paper has facebook/bart-large
  max_length: 50             # tokens in a new text; four fifths of that is rewritten, and the rest stays as it is
  mask_rate: 0.4             # the share of words masked
  label_smoothing: 0.1
  beams: 5
  length_penalty: 5.0
  no_repeat: 2               # no run of this many tokens occurs twice; 0: any may
  fit:
    max_epochs: 5
    lr: 1.0e-4
    betas: [0.9, 0.98]
    gradient_clip_val: null
    batch_size: 16
    batch_tokens: 2000

when_toy:
  augmenter:
    beams: 2
