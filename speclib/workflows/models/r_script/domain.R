# ---- Whether scans are like those that the model knows, and of which campaign. A doubt is a bit of an integer. ----

has <- function(doubts, wanted) bitwAnd(doubts, wanted) != 0
doubt_if <- function(doubts, condition, doubt) bitwOr(doubts, (condition & !is.na(condition)) * doubt)
unit_rows <- function(x) x / pmax(sqrt(rowSums(x^2)), 1e-30)
step_of <- function(nm) if (length(nm) > 1) median(diff(nm)) else 0
within_axis <- function(nm, axis) all(abs(axis[next_band(axis, nm)] - nm) <= SAME_BAND_NM)
every_nth <- function(x, step) rows_of(x, seq(1, nrow(x), max(1, step)))
gap_patterns <- function(x) apply(is.na(x), 1, function(gaps) paste(which(gaps), collapse = " "))

# Rows x (the score distance along the main components, what they leave over, what all leave over).
subspace_distances <- function(bins, subspace) {
  centred <- standardise(bins, subspace$mean)
  total <- rowSums(centred^2)
  squares <- (centred %*% subspace$axes)^2
  main <- seq_len(subspace$main)
  scores <- take(squares, main) %*% subspace$spread[main]^-2
  sqrt(pmax(cbind(scores, total - rowSums(take(squares, main)), total - rowSums(squares)), 1e-12 * total))
}

at_edge <- function(bins, domain, shifted) {
  limits <- if (shifted && !is.null(domain$shifted_limits)) domain$shifted_limits else domain$limits
  colSums(t(subspace_distances(bins, domain$subspace)) > limits * c(1, 1, 2)) > 0
}

unlike <- function(bins, domain) {
  slopes <- domain$slopes + 1
  shapes <- if (length(slopes)) take(bins, slopes[2, ]) - take(bins, slopes[1, ]) else bins - rowMeans(bins)
  known <- !is.na(colSums(shapes))
  if (sum(known) < 3) return(logical(nrow(bins)))
  cosines <- tcrossprod(unit_rows(take(shapes, known)), unit_rows(take(domain$shapes, known)))
  angle <- domain$degrees * pi / 180
  rowSums(cosines > cos(angle)) < min(NEIGHBOURS, nrow(domain$shapes) %/% 2) & rowSums(cosines >= cos(angle / 2)) == 0
}

off_scale <- function(bins, domain) {
  size <- sqrt(colSums(ifelse(is.na(t(bins)), domain$subspace$mean, t(bins))^2))
  size > SIZE_FACTOR * domain$sizes[2] | size < domain$sizes[1] / SIZE_FACTOR
}

# For a model without a signature of its campaigns.
batch_shifted <- function(bins, domain) {
  bins <- every_nth(bins, nrow(bins) %/% 500)
  of_mean <- subspace_distances(t(colMeans(bins)), domain$subspace)[1, ]
  distances <- pmin(of_mean, apply(subspace_distances(bins, domain$subspace), 2, median)) / domain$limits
  if (nrow(bins) < 10) distances[3] > 1 + (nrow(bins) < 3) else any(distances > c(1, 1, 2 / 3))
}

# The campaigns that a batch could be of, with its distance from each, and the doubts about its rows.
recognise <- function(bins, signature, stated) {
  w <- signature$whitening
  whitened <- (bins - tcrossprod(times_rows(bins %*% w$axes, w$shrinkage), w$axes)) / w$spread
  middle <- apply(every_nth(whitened, ceiling(nrow(bins) / MOST_ROWS)), 2, median)
  campaigns <- signature$campaigns
  centres <- do.call(rbind, lapply(campaigns, `[[`, "centre"))
  distances <- rowSums(standardise(centres, middle)^2)
  spreads <- signature$spreads
  limits <- BATCH_SHARE * spreads[1] + 2 * spreads[2] / nrow(bins) + spreads[3] / nrow(bins)^2 +
    2 * spreads[2] / sapply(campaigns, `[[`, "rows")
  said <- lapply(Filter(Negate(is.na), as.list(stated)), comparable)
  agrees <- function(campaign, field) identical(campaign$fields[[field]], said[[field]])
  possible <- sapply(campaigns, function(campaign) {
    both <- setdiff(intersect(names(campaign$fields), names(said)), "dataset")
    all(vapply(both, agrees, TRUE, campaign = campaign))
  })
  named <- possible & sapply(campaigns, agrees, "dataset")
  candidates <- if (any(named) || (!is.null(said[["dataset"]]) && !is.null(signature$reach))) named else possible
  labels <- sapply(campaigns, `[[`, "label")
  by_name <- labels == campaign_names(stated) & distances <= NAMED_LENIENCE * limits
  found <- candidates & (by_name | distances <= limits)
  if (!any(found)) {
    far <- !is.null(signature$reach) && min(distances) > signature$reach + limits[1]
    return(list(doubts = doubt_if(DOUBT$SHIFT, far, DOUBT$FAR)))
  }
  beyond <- t(squared_distances(whitened, centres)) > 1.5 * spreads[3] + limits
  strays <- colSums(!rows_of(beyond, candidates)) == 0
  list(labels = labels[found], distances = ifelse(by_name, 0, distances)[found], doubts = strays * DOUBT$EDGE)
}

condition_doubts <- function(scope, stated) {
  sum(sapply(names(CONDITIONS), function(field) {
    name <- comparable(field_of(stated, field))
    known <- comparable(scope$names[[field]])
    (!is.na(name) && (length(known) || field == "instrument") && !name %in% known) * CONDITIONS[[field]]
  }))
}

# Of scans that came on the axis `grid`, for a model that reads the bands `nm`.
axis_doubts <- function(scope, grid, nm, x) {
  in_range <- function(axis) axis[axis >= min(nm) - SAME_BAND_NM & axis <= max(nm) + SAME_BAND_NM]
  given <- in_range(grid)
  step <- step_of(given)
  known <- max(sapply(scope$axes, function(axis) step_of(in_range(axis))))
  if (step > max(COARSER_BY * known, HARMLESS_STEP_NM + SAME_BAND_NM)) return(DOUBT$COARSER)
  if (any(sapply(scope$axes, within_axis, nm = given))) {
    if (!nrow(x) || ncol(x) < 3 || !within_axis(nm, grid)) return(0)
    roughness <- median(apply(abs(row_diff(every_nth(x, nrow(x) %/% 100), 2)), 1, median))
    return(isTRUE(SMOOTHER_BY * roughness < scope$roughness) * DOUBT$COARSER)
  }
  even <- length(given) > 1 && quantile(abs(diff(given) - step), 0.9) <= SAME_BAND_NM
  if (even && step <= HARMLESS_STEP_NM + SAME_BAND_NM) 0 else DOUBT$AXIS
}

# One batch, as one of the model's scopes sees it.
assess_batch <- function(scope, x, stated, grid, nm) {
  domain <- scope$domain
  bins <- binned(x, domain$starts)
  doubts <- off_scale(bins, domain) * DOUBT$OFF_SCALE + unlike(bins, domain) * DOUBT$UNLIKE
  plausible <- doubts == 0
  doubts <- doubts + condition_doubts(scope, stated)
  if (!is.null(grid)) doubts <- doubts + axis_doubts(scope, grid, nm, rows_of(x, plausible))
  if (anyNA(bins)) return(list(doubts = doubts + DOUBT$PARTIAL, noise = 0))
  view <- list()
  if (any(plausible) && is.null(scope$signature)) {
    doubts <- doubt_if(doubts, batch_shifted(rows_of(bins, plausible), domain), DOUBT$SHIFT)
  } else if (any(plausible)) {
    view <- recognise(rows_of(bins, plausible), scope$signature, stated)
    doubts[plausible] <- bitwOr(doubts[plausible], view$doubts)
  }
  view$doubts <- doubt_if(doubts, at_edge(bins, domain, is.null(view$labels)), DOUBT$EDGE)
  view$noise <- if (is.null(domain$gauge)) 0 else excess_noise(bins, domain$gauge)
  view
}

campaigns_of <- function(scope) unlist(lapply(scope$signature$campaigns, `[[`, "label"))

updated_campaigns <- function(scopes) unlist(lapply(Filter(function(scope) scope$updated, scopes), campaigns_of))

# Lab values of one or two species cannot tell what is their campaign's from what is their own.
untested_species <- function(scopes, fields, campaigns) {
  untested <- logical(length(campaigns))
  for (label in setdiff(updated_campaigns(scopes), campaigns_of(scopes[[1]]))) {
    own <- Filter(function(scope) label %in% campaigns_of(scope), scopes)
    known <- unique(comparable(unlist(lapply(own, function(scope) scope$names$species))))
    new <- !comparable(field_of(fields, "species")) %in% c(NA, known)
    if (length(known) && length(known) < FEWEST_VALUES) untested <- untested | (new & campaigns == label)
  }
  untested
}

choose_campaign <- function(scopes, views) {
  labels <- unlist(lapply(views, `[[`, "labels"))
  distances <- unlist(lapply(views, `[[`, "distances"))
  last <- !duplicated(labels, fromLast = TRUE)
  near <- labels[last & distances <= CLEARLY_NEARER * min(distances[last], Inf)]
  if (length(near) == 1) return(list(label = near, doubt = 0))
  updated <- updated_campaigns(scopes)
  if (any(updated %in% near)) return(list(label = tail(updated[updated %in% near], 1), doubt = DOUBT$AMBIGUOUS))
  list(label = UNKNOWN_CAMPAIGN, doubt = (length(near) && !is.null(scopes[[1]]$signature$reach)) * DOUBT$SHIFT)
}

# Each row's doubts, campaign and noise. Rows that were measured together are judged by the scope that suits them best.
assess <- function(scopes, x, fields, complete, grid, nm) {
  found <- data.frame(doubts = (!complete) * DOUBT$GAPS, campaign = UNKNOWN_CAMPAIGN, noise = 0, stringsAsFactors = FALSE)
  found$untested_species <- logical(nrow(found))
  if (!length(scopes)) return(transform(found, doubts = doubts + DOUBT$UNTESTED))
  stated <- fields[intersect(MEASUREMENT_FIELDS, names(fields))]
  batches <- do.call(paste, c(unname(stated), list(gap_patterns(x), sep = "\n")))
  for (rows in split(which(complete), batches[complete])) {
    views <- lapply(scopes, assess_batch, rows_of(x, rows), rows_of(stated, rows[1]), grid, nm)
    gravity <- sapply(views, function(view) 2 * sum(has(view$doubts, NO_INTERVAL)) + is.null(view$labels))
    views <- views[gravity == min(gravity)]
    campaign <- choose_campaign(scopes, views)
    own <- Filter(function(view) campaign$label %in% view$labels, views)
    if (length(own)) views <- own
    best <- views[[which.min(sapply(views, function(view) sum(as.numeric(view$doubts))))]]
    found$doubts[rows] <- bitwOr(best$doubts, campaign$doubt)
    found$campaign[rows] <- campaign$label
    found$noise[rows] <- best$noise
  }
  for (field in names(SUBJECTS)) {
    known <- c(NA, comparable(unlist(lapply(scopes, function(scope) scope$names[[field]]))))
    new <- length(scopes[[1]]$names[[field]]) & !comparable(field_of(fields, field)) %in% known
    found$doubts <- doubt_if(found$doubts, new, SUBJECTS[[field]])
  }
  found$untested_species <- untested_species(scopes, fields, found$campaign)
  found
}
