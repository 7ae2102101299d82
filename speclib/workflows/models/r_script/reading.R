# ---- Tables as R users have them. ----

plain_name <- function(name) tolower(gsub("[^[:alnum:]]", "", name))
as_text <- function(cells) ifelse(tolower(trimws(cells)) %in% c(NA, MISSING), NA_character_, trimws(cells))

# What write.csv, write.csv2 and write.table make, as text.
read_text_table <- function(path) {
  if (!file.exists(path) || dir.exists(path)) refuse(path, " does not exist. Check the path.")
  lines <- readLines(path, warn = FALSE, encoding = "UTF-8")
  if (!all(validUTF8(lines))) lines <- iconv(lines, "latin1", "UTF-8")
  lines <- sub("^\ufeff", "", lines[grepl("[^[:space:],;]", lines)])
  if (length(lines) < 2) refuse(path, " needs a header and a row for each scan.")
  marks <- c(";", "\t", ",", "")
  counts <- sapply(marks[1:3], function(mark) length(strsplit(lines[1], mark, fixed = TRUE)[[1]]) - 1)
  mark <- marks[c(which(counts > 0 & counts >= max(counts) / 2), 4)[1]]
  table <- tryCatch(
    read.table(text = lines, header = TRUE, sep = mark, quote = "\"", colClasses = "character", check.names = FALSE,
               comment.char = "", na.strings = character(), encoding = "UTF-8"),
    condition = function(problem) refuse(path, " is no table with its header in the first row: ", conditionMessage(problem))
  )
  structure(table, decimal_comma = mark != ",")
}

# A family of numbered headers without its years (2021, 2022), and without a lone number among the fields.
among_bands <- function(family, places, numbers, names) {
  like_years <- which(grepl("^(199[0-9]|20[0-4][0-9])$", names))
  kept <- rep(TRUE, length(family))
  for (run in split(like_years, places[like_years] - seq_along(like_years))) {
    beside <- numbers[places %in% (range(places[run]) + c(-1, 1))]
    kept[run] <- length(run) < 2 || any(abs(diff(numbers[run])) != 1) || any(abs(beside - numbers[run[1]]) <= 300)
  }
  side_by_side <- kept & ((places - 1) %in% places[kept] | (places + 1) %in% places[kept])
  family[if (any(side_by_side)) side_by_side else kept]
}

# In 795, 800, 850, 810, 815, the 850 is a slip.
refuse_stray_number <- function(nm) {
  steps <- diff(nm)
  for (at in if (length(nm) >= LEAST_CHECKED) 3:(length(nm) - 2)) {
    across <- (nm[at + 1] - nm[at - 1]) / 2
    in_step <- across != 0 && all(abs(steps[at + c(-2, 1)] - across) <= 0.1 * abs(across))
    if (steps[at - 1] * steps[at] <= 0 && in_step) {
      refuse(nm[at], " nm stands between ", nm[at - 1], " and ", nm[at + 1], " nm. Correct that wavelength.")
    }
  }
}

# Whether an axis steps back where one detector follows another. Any other order is simply sorted.
has_overlap <- function(nm) {
  steps <- diff(if (nm[1] < nm[length(nm)]) nm else rev(nm))
  if (!sum(steps <= 0) %in% 1:3 || length(nm) <= 50 || min(steps) <= -150) return(FALSE)
  usual <- median(steps)
  (length(nm) > 200 && mean(abs(steps - usual) <= 1e-5 * usual) < 0.5) || min(steps) < -1.5 * usual
}

# The bands to keep of overlapping detectors, which sorting would interleave.
without_overlap <- function(nm) {
  order <- if (nm[1] > nm[length(nm)]) rev(seq_along(nm)) else seq_along(nm)
  Reduce(function(kept, detector) {
    start <- nm[detector[1]]
    end <- max(nm[kept])
    if (end - start > 150 || max(nm[detector]) <= end || start <= nm[kept[1]]) {
      refuse("The wavelengths step back from ", end, " to ", start, " nm. Put them in order.")
    }
    cut <- c(USUAL_CUTS[start - 10 <= USUAL_CUTS & USUAL_CUTS <= end & start < end], (start + end) / 2)[1]
    kept <- kept[nm[kept] <= max(cut, nm[kept[1]])]
    c(kept, detector[nm[detector] > max(cut, nm[kept])])
  }, split(order, cumsum(c(TRUE, diff(nm[order]) <= 0))))
}

# The columns that are bands, in ascending order, with their wavelengths in nm.
find_bands <- function(names) {
  pattern <- paste0("^(", BAND_PREFIX, "|)[ _.:=(-]*([0-9]+([.,_][0-9]+)?)[ _.(]*(nm|um|)[).]?$")
  names <- tolower(trimws(names))
  columns <- grep(pattern, names, perl = TRUE)
  none <- "No column is named by a wavelength, as 550 or X550. Give the headers in the first row, then a row for each scan."
  if (!length(columns)) refuse(none)
  numbers <- as.numeric(chartr(",_", "..", sub(pattern, "\\2", names[columns], perl = TRUE)))
  families <- split(seq_along(columns), paste0("_", sub(pattern, "\\1", names[columns], perl = TRUE)))
  families <- lapply(families, function(family) {
    family <- among_bands(family, columns[family], numbers[family], names[columns[family]])
    nm <- numbers[family]
    if (length(nm) && max(nm) < 30 && any(nm %% 1 > 0)) nm <- round(1000 * nm, 6)
    list(columns = columns[family], nm = nm)
  })
  families <- Filter(function(family) length(family$nm) && min(family$nm) >= 100, families)
  sizes <- vapply(families, function(family) length(family$nm), 0)
  if (!length(families)) refuse(none)
  if (sum(sizes >= min(3, max(sizes))) > 1) refuse("The table has several sets of bands. Keep the columns of one.")
  bands <- families[[which.max(sizes)]]
  refuse_stray_number(bands$nm)
  if (has_overlap(bands$nm)) bands <- lapply(bands, `[`, without_overlap(bands$nm))
  if (anyDuplicated(bands$nm)) refuse("Two columns are named ", bands$nm[duplicated(bands$nm)][1], " nm. Keep one.")
  lapply(bands, `[`, order(bands$nm))
}

band_values <- function(table, columns) {
  do.call(cbind, lapply(columns, function(column) {
    cells <- table[[column]]
    if (!is.numeric(cells)) {
      text <- if (isTRUE(attr(table, "decimal_comma"))) chartr(",", ".", cells) else as.character(cells)
      cells <- suppressWarnings(as.numeric(text))
      odd <- which(!is.finite(cells))
      if (length(odd <- odd[!is.na(as_text(text[odd]))])) {
        refuse("Column ", names(table)[column], ", row ", odd[1], ': "', text[odd[1]], '" is not a number.')
      }
    }
    replace(cells, !is.finite(cells) | cells %in% MISSING_NUMBERS, NA)
  }))
}

# 100 for percent, and 1 for fractions.
divisor_of <- function(x) {
  if (!MODEL$core$quantity %in% RATIOS) return(1)
  levels <- apply(x, 1, quantile, 0.8, na.rm = TRUE)
  levels <- levels[which(levels > 0.02)]
  if (!length(levels) || (median(levels) <= FRACTION_UP_TO && all(levels <= 3))) return(1)
  if (median(levels) >= PERCENT_FROM && median(levels) <= PERCENT_UP_TO && all(levels > 1.1)) return(100)
  refuse("The scale is unclear: rows reach from ", signif(min(levels), 3), " to ", signif(max(levels), 3),
         ". Put each scale in a file of its own, or give divide_by=100 for percent.")
}

find_column <- function(table, names) {
  found <- match(plain_name(names), plain_name(names(table)))
  if (any(!is.na(found))) table[[found[!is.na(found)][1]]]
}

read_fields <- function(table, constants) {
  if (length(unknown <- setdiff(names(constants), names(FIELD_NAMES))) || length(constants) > length(names(constants))) {
    refuse('"', unknown[1], '" is no setting. Choose from: ', toString(c("divide_by", names(FIELD_NAMES))), ".")
  }
  fields <- data.frame(row.names = seq_len(nrow(table)))
  for (field in names(FIELD_NAMES)) {
    # As in speclib, a column of datasets counts only in a table that it exported.
    cells <- if (field != "dataset" || "grid_id" %in% names(table)) find_column(table, FIELD_NAMES[[field]])
    if (!is.null(constants[[field]])) {
      if (any(as_text(cells) != constants[[field]], na.rm = TRUE)) refuse("The table gives another ", field, ".")
      cells <- constants[[field]]
    }
    if (!is.null(cells)) fields[[field]] <- sub("^([0-9]+),([0-9]+)$", "\\1.\\2", as_text(cells))
  }
  if ("season" %in% names(fields)) fields$season <- sub("^([0-9]+)\\.0$", "\\1", fields$season)
  for (field in setdiff(unlist(c(MODEL$core$by, MODEL$core$covariates)), names(fields))) {
    refuse('This model needs the field "', field, '" of each sample. Add that column, or give ', field, "=VALUE.")
  }
  fields
}

# A row for each row of a data frame or matrix, and each trait. Further arguments are fields that all rows share.
predict_spectra <- function(table, ..., divide_by = NULL) {
  if (!is.data.frame(table)) table <- as.data.frame(table)
  if (!nrow(table)) refuse("The table has no rows.")
  bands <- find_bands(names(table))
  x <- band_values(table, bands$columns)
  divisor <- if (is.null(divide_by)) divisor_of(x) else suppressWarnings(as.numeric(divide_by))
  if (!isTRUE(divisor > 0)) refuse("divide_by must be a number above 0.")
  x <- single(x / divisor)
  needed <- MODEL$needed == 1
  if (is.null(MODEL$camera)) {
    wanted <- as.numeric(MODEL$core$features[MODEL$used + 1])
    require_bands(wanted[needed], bands$nm)
    x <- on_axis(x, bands$nm, wanted)
  } else {
    x <- through_filters(x, bands$nm, MODEL$camera, needed)
  }
  found <- answers(MODEL, x, read_fields(table, list(...)), bands$nm)
  ids <- find_column(table, c(ID_COLUMNS, ""))
  data.frame(
    sample_id = (if (is.null(ids)) rownames(table) else ids)[found$row],
    found[c("trait", "prediction", "lower", "upper", "unit")],
    status = ifelse(has(found$doubts, NO_NUMBER), "refused", ifelse(found$doubts > 0, "caution", "ok")),
    reason = sapply(found$doubts, reason_for), found[if (RESAMPLED) "resampled_sd" else 0], model = MODEL_NAME,
    row.names = NULL, stringsAsFactors = FALSE
  )
}

main <- function(arguments) {
  self_test()
  if (!length(arguments)) return(cat(ABOUT, "", "The self-test passed.", sep = "\n"))
  settings <- arguments[-(1:2)]
  if (length(arguments) < 2 || !all(grepl("^[^=]+=.", settings))) {
    refuse("Use: Rscript THIS.R spectra.csv out.csv [FIELD=VALUE ...] [divide_by=100]")
  }
  paths <- normalizePath(arguments[1:2], mustWork = FALSE)
  if (paths[1] == paths[2] || grepl("\\.[Rr]$", paths[2])) refuse("Give the predictions a .csv file of their own.")
  settings <- setNames(as.list(sub("^[^=]*=", "", settings)), sub("=.*", "", settings))
  found <- do.call(predict_spectra, c(list(read_text_table(arguments[1])), settings))
  if (anyDuplicated(found[c("sample_id", "trait")])) message("Rows with the same id were not averaged.")
  # A spreadsheet would take these for formulas.
  found$sample_id <- sub("^([=@]|[-+].*[^0-9.])", "'\\1", found$sample_id)
  write.csv(found, arguments[2], row.names = FALSE, na = "", fileEncoding = "UTF-8")
  counts <- table(found$status)
  message(MODEL_NAME, ": ", toString(paste(counts, names(counts))), ". Written to ", arguments[2], ".\n", LACKS)
}

run_command <- function() {
  if (!l10n_info()[["UTF-8"]]) suppressWarnings(Sys.setlocale("LC_CTYPE", "C.UTF-8"))
  tryCatch(invisible(main(commandArgs(trailingOnly = TRUE))), error = function(problem) {
    message("Error: ", conditionMessage(problem))
    quit(status = 2)
  })
}
