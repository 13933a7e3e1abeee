"""The likelihood of any family with several grouping factors, nested or crossed."""
