# @package _global_
# What gpt2 and gpt2_context share.
defaults:
  - fit
  - _self_

augmenter:
  _target_: nlplab.tasks.augmentation.augmenters.gpt2.Gpt2
  name: openai-community/gpt2   # any causal LM's Hub id or folder
  max_length: 64                # tokens in a training block, and in a new text
  top_p: 0.9
  temperature: 1.0
  fit:
    max_epochs: 4
    lr: 2.0e-4
    batch_size: 4               # blocks
