"""Multiple imputation by chained equations (van Buuren 2007). Pooling the fits is in `models/pooling/`."""
