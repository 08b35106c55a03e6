# @package _global_
# python -m nlplab task=pairs model=bert
defaults:
  - /method/pairs/shared/auto@_global_
  - _self_

model:
  kind: bert
  _target_: nlplab.tasks.pairs.bert.Bert
  name: google-bert/bert-base-uncased   # any encoder's Hub id or folder, or a finished run
  max_length: 150         # tokens in one question
  pooling: mean           # a question's vector: mean, cls (the first token) or pooler (that, through dense and tanh)
  metric:                 # the first phase, on the duplicate graph
    loss: none            # triplet, n_pair or none
    epochs: 1
    batch_size: 64        # anchor-positive pairs in a step
    max_pairs: 100        # the most pairs drawn from one bucket; null: all
    negatives: 3          # triplet: for each pair
    linked_negatives: true  # triplet: draw them from linked buckets first; false: at random
    margin: 1.0           # triplet
    scale: 20.0           # n_pair: multiplies the cosines
  head:
    attention: true       # pool each question's tokens by attention from the other question
    similarities: true    # also weigh the vectors' cosine and how well the tokens match
    alignment: 128        # and compare each token with its likest in the other question, at this width; 0: do not
    widths: [512, 256]
    dropout: 0.3
  head_lr: 1.0e-3         # the encoder's rate is optim.lr
  n_pair_weight: 0.5      # keep that loss on in the pair phases, so that the vectors stay fit for search
  encoder_dropout: false  # in the pair phases; it lowers the similarities that the head sees in training
  # The pair phases, in order. trainer.max_epochs, with everything learning, comes after the frozen ones.
  frozen_epochs: 0        # the head alone
  late_epochs: 0          # at lower rates
  weighted_epochs: 0      # at lower rates, with duplicates weighted
  late_share: 0.5         # the share of both rates that those two use
  positive_weight: 0.37
  keep_best: true         # leave out a phase that raises the dev log loss

when_toy:
  model:
    max_length: 32
    metric:
      epochs: 1
