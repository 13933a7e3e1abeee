"""The multinomial probit with a free error covariance (Hausman and Wise 1978; Train 2009, chapter 5)."""
