# @package _global_
# What each phase and part of experiment=quora is worth, by changing one at a time. Add data.dir=FOLDER.
defaults:
  - quora
  - _self_

# Every setting is calibrated to one prior, so that their weighted log losses can be compared.
task:
  split: disjoint
  calibrate: true

ablation: reference   # one of the names below; its keys win over all others
ablations:
  reference: {}
  no_metric_phase: {model: {metric: {loss: none}}}
  n_pair: {model: {metric: {loss: n_pair}}}
  random_negatives: {model: {metric: {linked_negatives: false}}}
  no_attention: {model: {head: {attention: false}}}
  no_frozen_epoch: {model: {frozen_epochs: 0}}
  one_rate: {model: {head_lr: '${optim.lr}'}}
  no_late_epoch: {model: {late_epochs: 0}}
  no_weighted_epoch: {model: {weighted_epochs: 0}}   # the logit shift corrects the prior instead
  prior_by_weight: {model: {weighted_epochs: 0}, task: {correction: weight}}
  prior_by_resampling: {model: {weighted_epochs: 0}, task: {correction: resample}}
  small_head: {model: {head: {widths: [128]}}}
  low_dropout: {model: {head: {dropout: 0.1}}}
  mean_pooling: {model: {pooling: mean}}
  with_similarities: {model: {head: {similarities: true}}}
  with_alignment: {model: {head: {similarities: true, alignment: 128}}}
  # Outside the sweep unless typed. The second has other test rows, so it cannot be paired with the rest.
  distilbert: {model: {name: distilbert/distilbert-base-uncased}}
  stratified_split: {task: {split: stratified}}

report:
  baseline: ablation=reference

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      ablation: >-
        reference, no_metric_phase, n_pair, random_negatives, no_attention, no_frozen_epoch, one_rate, no_late_epoch,
        no_weighted_epoch, prior_by_weight, prior_by_resampling, small_head, low_dropout, mean_pooling,
        with_similarities, with_alignment
