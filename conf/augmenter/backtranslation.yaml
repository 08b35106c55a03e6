# @package _global_
# Into another language and back.
augmenter:
  kind: backtranslation
  _target_: nlplab.tasks.augmentation.augmenters.backtranslation.BackTranslation
  name: [Helsinki-NLP/opus-mt-en-de, Helsinki-NLP/opus-mt-de-en]   # there and back: Hub ids, folders or nlplab runs
  prefixes: ['', '']   # put before the text, for models such as T5 that must be told the language
  max_length: 100      # words and punctuation marks; the rest of a longer text stays as it is
  beams: 5
  top_p: 0.9           # a copy is drawn again by sampling the way there; a run has no top_p
  temperature: 0.8

when_toy:
  augmenter:
    max_length: 8
    beams: 2
