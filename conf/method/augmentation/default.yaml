defaults:
  - augmentation/setfit
