# @package _global_
# The ladder of experiment=hassan for a laptop and some 20,000 pairs.
# python -m nlplab experiment=hassan_small data.dir=DIR data.mono.source=text.zh data.mono.target=text.en
defaults:
  - hassan
  - override /size: laptop
  - override /filter: mild
  - _self_

task:
  allow_sample: true

model:
  width: 192   # a step takes half as long as size=laptop's
  heads: 3
  feed_forward: 512
  decoder_layers: 2
  systems:
    Control: [more]   # Base, trained on for as many pairs as BT sees
  features: [system, all_systems, lm, r2l, backward, sentvec, r2l_similarity, round_trip, consensus, length]
  n_best: 4
  back_translation:
    beam: 2
    length: 0.3
  joint_training:
    rounds: 1
    length: 0.05
  dual:
    length: 0.1
  agreement:
    method: beam
    rounds: 1
    length: 0.05
  deliberation:
    length: 0.05

mono:
  keep: 1

filter:
  sentvec: {width: 128, layers: 1, epochs: 4}   # at its usual size it would take longer than Base

# Base must have stalled, or a technique would be credited with what more steps bring.
trainer:
  max_epochs: 20
