"""Training of the splice model; `trainer.train_model` runs the stages in order."""
