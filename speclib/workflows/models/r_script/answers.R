# ---- From spectra to predictions, intervals and statuses. ----

nudged <- function(wanted, nm) {
  nearest <- clip(wanted, min(nm), max(nm))
  ifelse(abs(nearest - wanted) <= EDGE_NM, nearest, wanted)
}

# Short gaps are bridged.
on_axis <- function(x, nm, wanted) {
  values <- interpolate(x, nm, nudged(wanted, nm), single)
  holed <- which(is.na(rowSums(values)))
  values[holed, ] <- NA
  for (rows in split(holed, gap_patterns(x)[holed])) {
    known <- !is.na(x[rows[1], ])
    if (sum(known) < 2) next
    values[rows, ] <- interpolate(x[rows, known, drop = FALSE], nm[known], nudged(wanted, nm[known]), single)
  }
  values
}

require_bands <- function(needed, nm) {
  lacking <- needed[!covers(nm, nudged(needed, nm))]
  if (length(lacking)) {
    refuse("The model needs bands from ", min(needed), " to ", max(needed), " nm. These spectra run from ", min(nm),
           " to ", max(nm), " nm and do not cover ", length(lacking), " of them, the first at ", lacking[1], " nm.")
  }
}

# A model of filters takes a camera's own values, or works them out from spectra.
through_filters <- function(x, nm, camera, needed) {
  on_bands <- apply(abs(outer(camera$wavelengths, nm, `-`)), 1, min) <= SAME_BAND_NM
  if (length(nm) <= max(MOST_CAMERA_BANDS, length(camera$centres)) && !all(on_bands)) {
    distances <- abs(outer(camera$centres, nm, `-`))
    nearest <- apply(distances, 1, which.min)
    mutual <- apply(distances, 2, which.min)[nearest] == seq_along(nearest)
    nearest[!mutual | apply(distances, 1, min) > CENTRE_TOLERANCE * camera$widths] <- NA
    if (anyNA(nearest[needed])) refuse("The model needs a camera's bands at ", toString(camera$centres[needed]), " nm.")
    return(take(x, nearest))
  }
  require_bands(camera$wavelengths[rowSums(abs(take(camera$weights, needed))) > 0], nm)
  values <- on_axis(x, nm, camera$wavelengths)
  ifelse(is.na(values) %*% (camera$weights != 0) > 0, NA, ifelse(is.na(values), 0, values) %*% camera$weights)
}

# Rows x the model's bands, as the study's model takes them.
as_features <- function(x, model) {
  x <- t(ifelse(is.na(t(x)), model$mean[model$used + 1], t(x)))
  if (!is.null(pds <- model$standardisation)) {
    parts <- lapply(seq_len(nrow(pds$weights)), function(k) times_rows(take(x, pds$neighbours[k, ] + 1), pds$weights[k, ]))
    x <- add_to_rows(Reduce(`+`, parts), pds$offset)
  }
  full <- matrix(model$mean, nrow(x), length(model$mean), byrow = TRUE, dimnames = list(NULL, model$core$features))
  full[, model$used + 1] <- x
  full
}

subsets_of <- function(fields, by) {
  parts <- lapply(by, function(field) ifelse(is.na(fields[[field]]), paste("no", field), fields[[field]]))
  if (length(by)) do.call(paste, c(unname(parts), sep = ", ")) else rep(WHOLE, nrow(fields))
}

# Rows x columns; NA for a value that the model has not seen.
encode_covariates <- function(fields, part) {
  numbers <- Map(function(field, moments) {
    values <- (suppressWarnings(as.numeric(fields[[field]])) - moments[1]) / moments[2]
    ifelse(is.na(values), 0, values)
  }, names(part$moments), part$moments)
  levels <- Map(function(field, levels) {
    outer(match(ifelse(is.na(fields[[field]]), "", fields[[field]]), levels), seq_along(levels), `==`)
  }, names(part$levels), part$levels)
  part$weight * do.call(cbind, unname(c(numbers, levels)))
}

# Rows x (one target's value, its standard deviation where the model gives one).
estimate <- function(x, fields, usable, model, target, of_process = gaussian_process) {
  found <- matrix(NA_real_, nrow(x), 2)
  for (subset in seq_along(model$core$calibrations)) {
    part <- model$core$calibrations[[subset]][[target]]
    if (is.null(part)) next
    covariates <- if (is.null(part$covariates)) take(x, 0) else encode_covariates(fields, part$covariates)
    own <- subsets_of(fields, model$core$by) == names(model$core$calibrations)[subset]
    own <- which(own & usable & !is.na(rowSums(covariates)))
    for (rows in split(own, (seq_along(own) - 1) %/% 1024)) {
      inputs <- Reduce(apply_step, Filter(length, part[c("pretreatment", "selection")]), as_features(rows_of(x, rows), model))
      inputs <- cbind(inputs, rows_of(covariates, rows))
      found[rows, ] <- switch(part$predictor$tag,
        process = of_process(inputs, rows_of(fields, rows), part$predictor),
        published = published(inputs, part$predictor),
        cbind(apply_predictor(inputs, part$predictor) %*% part$placement, NA)
      )
    }
  }
  cbind(model$traits[[target]]$slope * found[, 1] + model$traits[[target]]$bias, found[, 2])
}

# The doubts without those that a test of the model has answered, and the half-width that those tests ask of each row.
after_tests <- function(model, target, doubts, deviations) {
  left <- doubts
  half <- numeric(length(doubts))
  for (step in names(model$steps[[target]])) {
    margin <- model$steps[[target]][[step]]
    rows <- has(doubts, ANSWERED_BY[[step]])
    left[rows] <- bitwOr(bitwAnd(left[rows], bitwNot(ANSWERED_BY[[step]])), (!margin$has_skill) * DOUBT$NO_SKILL)
    asked <- if (is.null(margin$factor)) margin$half_width else margin$factor * deviations[rows]
    half[rows] <- pmax(half[rows], asked, na.rm = TRUE)
  }
  list(doubts = doubt_if(left, target %in% model$without_skill, DOUBT$NO_SKILL), half = half)
}

answer <- function(target, model, x, fields, found) {
  trait <- model$traits[[target]]
  estimated <- estimate(x, fields, !has(found$doubts, NO_NUMBER), model, target)
  value <- estimated[, 1]
  tests <- after_tests(model, target, found$doubts, estimated[, 2])
  tests$doubts <- doubt_if(tests$doubts, found$campaign %in% model$campaigns_without_skill[[target]], DOUBT$NO_SKILL)
  tests$doubts <- doubt_if(tests$doubts, found$untested_species, DOUBT$SPECIES)
  unseen <- if (length(c(model$core$by, model$core$covariates))) DOUBT$UNSEEN_FIELD else DOUBT$IMPOSSIBLE
  doubts <- doubt_if(tests$doubts, !is.finite(value) & !has(tests$doubts, NO_NUMBER), unseen)
  by_row <- function(values) as.numeric(unlist(values))[match(subsets_of(fields, model$core$by), names(values))]
  own <- by_row(trait$factors) * sqrt(estimated[, 2]^2 + trait$residual^2)
  own <- ifelse(is.na(own), by_row(trait$half_widths), own)
  of_noise <- 0
  if (!is.null(noise <- model$noise[[target]])) {
    of_noise <- approx(c(0, noise$readings), c(0, noise$effects), found$noise, rule = 2)$y
    of_noise <- of_noise * pmax(found$noise / max(noise$readings), 1)
  }
  squares <- pmax(tests$half^2, own^2 + NORMAL_90^2 * of_noise)
  half <- sqrt(squares + NORMAL_90^2 * trait$scan_variance * max(1 - 1 / trait$scans, 0))
  doubts <- doubt_if(doubts, squares > 2 * pmax(tests$half, own)^2, DOUBT$NOISY)
  possible <- function(values) clip(values, trait$possible[1], trait$possible[2])
  reach <- ifelse(has(found$doubts, FOREIGN), Inf, ifelse(is.na(half), 0, half))
  doubts <- doubt_if(doubts, abs(value - possible(value)) > reach, DOUBT$IMPOSSIBLE)
  doubts <- doubt_if(doubts, value != possible(value), DOUBT$CLIPPED)
  beyond <- abs(value - clip(value, trait$trained[1], trait$trained[2])) > half
  doubts <- doubt_if(doubts, beyond | (value < 0 & trait$trained[1] >= 0), DOUBT$BEYOND)
  # The default model cannot follow a scan far past its training data, and no held-out error was measured there.
  unusual <- which((beyond | has(doubts, DOUBT$EDGE)) & !has(doubts, NO_INTERVAL))
  default <- Filter(function(parts) identical(parts[[target]]$predictor$tag, "process"), model$core$calibrations)
  unusual <- seq_along(value) %in% unusual & subsets_of(fields, model$core$by) %in% names(default)
  moved <- abs(trait$slope) * estimate(x, fields, unusual, model, target, function(...) cbind(0, held_back(...)))[, 2]
  doubts <- doubt_if(doubts, moved >= ifelse(beyond, 0, MOST_HELD_BACK * half), DOUBT$EXTREME)
  given <- function(values, unless) ifelse(has(doubts, unless), NA_real_, possible(values))
  data.frame(
    row = seq_along(value), trait = target, prediction = given(value, NO_NUMBER),
    lower = given(value - half, NO_INTERVAL), upper = given(value + half, NO_INTERVAL),
    unit = model$core$units[[target]], doubts, value, half, resampled_sd = estimated[, 2], stringsAsFactors = FALSE
  )
}

# A row for each row and trait, from rows x the model's bands, which came on the axis `grid`.
answers <- function(model, x, fields, grid = NULL) {
  nm <- if (is.null(model$camera)) as.numeric(model$core$features[model$used + 1]) else model$camera$wavelengths
  complete <- is.finite(rowSums(take(x, model$needed == 1)))
  found <- assess(model$scopes, x, fields, complete, grid, nm)
  fields[[RECOGNISED]] <- found$campaign
  table <- do.call(rbind, lapply(names(model$core$units), function(target) {
    scopes <- Filter(function(scope) !target %in% scope$unmeasured, model$scopes)
    own <- if (length(scopes) == length(model$scopes)) found else assess(scopes, x, fields, complete, grid, nm)
    answer(target, model, x, fields, own)
  }))
  table[order(table$row), ]
}

reason_for <- function(doubts) {
  found <- names(REASONS)[has(doubts, unlist(DOUBT[names(REASONS)]))]
  added <- if (!has(doubts, NO_NUMBER)) intersect(c("CLIPPED", "NO_SKILL"), found)
  if (doubts) paste(REASONS[unique(c(found[1], added))], collapse = "; ") else NA_character_
}

self_test <- function() {
  found <- answers(MODEL, SELF_TEST$values, data.frame(SELF_TEST$fields, check.names = FALSE, stringsAsFactors = FALSE))
  found <- unname(as.matrix(found[c("value", "half", "doubts")]))
  known <- !is.na(SELF_TEST$expected)
  close <- abs(found - SELF_TEST$expected) <= 1e-6 * pmax(1, abs(found)) * (col(found) < 3)
  if (!isTRUE(all(close[known]))) refuse("The self-test failed: this file does not give speclib's answers. Export it again.")
}
