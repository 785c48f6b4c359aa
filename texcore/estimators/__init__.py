"""The library's estimators and transformers, by scikit-learn's conventions."""
