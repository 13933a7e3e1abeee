# Writes the samples of the formats that no Python library can write. Run it in this folder.
library(haven)
survey <- data.frame(
  grade = factor(c("low", "high", NA, "middle"), c("low", "middle", "high"), ordered = TRUE),
  town = factor(c("Zürich", "Bern", "Zürich", NA), c("Zürich", "Bern")),
  id = 1:4,
  income = structure(c(0.5, NA, 1.5, 2), label = "Net income"),
  voted = c(TRUE, NA, FALSE, TRUE),
  name = iconv(c("José", NA, "Ann", "Bo"), "UTF-8", "latin1"),
  day = as.Date("2020-01-31") + c(0, 1, NA, 2),
  stay = as.difftime(c(1, 25, 49, NA), units = "hours")
)
survey$vote <- labelled_spss(c(2, 1, 9, 98), c(Left = 1, Right = 2, Refused = 9), na_values = 9, na_range = c(90, 99))
survey$visits <- list(1, 2:3, "a", NULL)
model <- lm(income ~ id, survey)
towns <- data.frame(town = c("Bern", "Zürich"))
save(survey, model, towns, file = "workspace.RData", compress = "xz")
saveRDS(structure(list(id = 1:2e9), class = "data.frame", row.names = c(NA, -2e9L)), "two_billion_rows.rds")
write_sas(data.frame(y = c(0, 1, NA), x = c(0.5, -2, 1e-12), g = c("a", "b", "a")), "rows.sas7bdat")
