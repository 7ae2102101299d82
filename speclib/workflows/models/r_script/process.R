# ---- The default model: a Gaussian process with terms for each campaign and cultivar. ----

power_slope <- function(values, scale) scale$spread * clip(values, scale$low, scale$high)^(1 - scale$power)

to_power <- function(values, scale) {
  inside <- clip(values, scale$low, scale$high)
  scaled <- if (scale$power == 0) log(inside) else inside^scale$power / scale$power
  (scaled - scale$mean) / scale$spread + (values - inside) / power_slope(inside, scale)
}

from_power <- function(scaled, scale) {
  inside <- clip(scaled, to_power(scale$low, scale), to_power(scale$high, scale))
  plain <- inside * scale$spread + scale$mean
  values <- if (scale$power == 0) exp(plain) else (plain * scale$power)^(1 / scale$power)
  values + (scaled - inside) * power_slope(values, scale)
}

# Each row's noise variance a bin, beyond that of nearly all the training rows.
excess_noise <- function(bins, gauge) {
  pmax(drop(standardise(row_diff(bins, NOISE_ORDER), gauge$mean)^2 %*% gauge$weights) - gauge$usual, 0)
}

denoised <- function(x, process) {
  filter <- process$filter
  if (is.null(filter)) return(x)
  bins <- in_bins(x, process$binning)
  shares <- outer(excess_noise(bins, filter$gauge), filter$variances, function(e, v) ifelse(e > 0, e / (e + v), 0))
  noise <- tcrossprod(standardise(bins, filter$mean) %*% filter$axes * shares, filter$axes)
  bands <- process$binning$columns + 1
  x[, bands] <- take(x, bands) - take(noise, findInterval(seq_along(bands) - 1, process$binning$starts))
  x
}

campaign_names <- function(fields) {
  parts <- do.call(cbind, lapply(MEASUREMENT_FIELDS, field_of, fields = fields))
  apply(parts, 1, function(row) paste(row[!is.na(row)], collapse = ", "))
}

labels_of <- function(level, fields) {
  if (level == "campaign") return(fields[[RECOGNISED]])
  labels <- comparable(field_of(fields, level))
  ifelse(is.na(labels), "", labels)
}

# Each row's place among a level's labels, with further numbers for new ones; -1 where the level adds nothing.
codes_of <- function(level, fields) {
  labels <- labels_of(level$name, fields)
  known <- unlist(level$labels)
  new <- setdiff(labels, c(known, if (!is.null(level$reference)) c(level$reference, "")))
  match(labels, c(known, sort(new, method = "radix")), nomatch = 0) - 1
}

kernel_features <- function(window, limit, kernel, covariates) {
  values <- standardise(window(kernel$window), kernel$mean, kernel$scale)
  bands <- seq_len(ncol(values) - covariates)
  if (!is.null(kernel$whitening)) values[, bands] <- take(values, bands) %*% kernel$whitening
  values[, bands] <- clip(values[, bands], -limit, limit)
  values / sqrt(ncol(values))
}

# By level: the rows' covariances with the centres, and their own variances.
covariances <- function(bins, process, limit) {
  part <- process$covariance
  windows <- lapply(list(bins, process$centres), windows_of, part$binning)
  between <- own <- as.list(part$offsets)
  for (k in seq_along(part$kernels)) {
    kernel <- part$kernels[[k]]
    sides <- Map(kernel_features, windows, c(limit, BAND_LIMIT), list(kernel), length(part$binning$covariates))
    height <- (2 * kernel$gamma)^-0.5
    linear <- tcrossprod(sides[[1]], sides[[2]])
    curved <- height * kernel_of(squared_distances(sides[[1]], sides[[2]]), kernel)
    for (level in seq_along(own)) {
      weights <- part$weights[level, k, ]
      between[[level]] <- between[[level]] + weights[1] * linear + weights[2] * curved
      own[[level]] <- own[[level]] + weights[1] * rowSums(sides[[1]]^2) + weights[2] * height
    }
  }
  list(between = between, own = own)
}

# Rows x (the prediction, its standard deviation).
gaussian_process <- function(x, fields, process, limit = BAND_LIMIT) {
  clean <- denoised(x, process)
  bins <- cbind(in_bins(clean, process$binning), take(clean, process$binning$covariates + 1))
  prior <- covariances(bins, process, limit)
  codes <- c(list(numeric(nrow(x))), lapply(process$levels, codes_of, fields))
  means <- variances <- to_centres <- 0
  for (level in seq_along(codes)) {
    counts <- codes[[level]] >= 0
    between <- prior$between[[level]] * (outer(codes[[level]], process$codes[level, ], `==`) & counts)
    means <- means + drop(between %*% process$weights[level, ])
    to_centres <- to_centres + between
    variances <- variances + prior$own[[level]] * counts
  }
  if (!is.null(process$blend)) {
    blended <- blend(clean, process$blend)[, 1]
    if (!process$blend_is_scaled) {
      blended <- to_power(if (process$scale$power == 1) blended else pmax(blended, process$scale$low), process$scale)
    }
    means <- means + BLEND_SHARE * blended
  }
  last <- length(process$noise)
  noise <- process$noise[ifelse(codes[[2]] < 0, last, pmin(codes[[2]] + 1, last))]
  means <- from_power(means, process$scale)
  variances <- pmax(variances - rowSums((to_centres %*% process$factor)^2), 0)
  deviations <- sqrt(variances + noise) * power_slope(means, process$scale)
  waiting <- rep(TRUE, nrow(x))
  for (update in rev(process$updates)) {
    covered <- waiting
    for (level in names(update$labels)) covered <- covered & labels_of(level, fields) %in% update$labels[[level]]
    waiting <- waiting & !covered
    deviations[covered] <- deviations[covered] * update$widening
    if (!is.null(update$own) && any(covered)) {
      own <- gaussian_process(rows_of(x, covered), rows_of(fields, covered), update$own)[, 1]
      means[covered] <- means[covered] + update$own_share * (own - means[covered])
    }
  }
  cbind(means, deviations)
}

# How far the limit on each band's deviation moves each row's mean.
held_back <- function(x, fields, process) {
  process$updates <- NULL
  abs(gaussian_process(x, fields, process, Inf)[, 1] - gaussian_process(x, fields, process)[, 1])
}
