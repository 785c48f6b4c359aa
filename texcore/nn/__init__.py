"""Training small networks: operations with their gradients, the optimiser and augmentation."""
