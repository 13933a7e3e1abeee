"""One model fitted to each of several imputed data sets, and the fit that stands for them all."""
