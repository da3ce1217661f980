# Compares the results of the modes for compare-modes, and exits with 1 if any seed fails.
# An input line is: MODE_INDEX seed SEED digest DIGEST milliseconds TIME unannounced COUNT
{
  digests[$1, $3] = "0x" $5
  times[$1, $3] = $7
  unannounced_counts[$1, $3] = $9
}

function compare_seed(seed,    row, problems, expected, i, mode, ratio) {
  row = sprintf("%8d", seed)
  for (i = 1; i <= mode_count; ++i) {
    mode = modes[i]
    if (!((i, seed) in digests)) {
      row = row sprintf(" %14s", "-")
      continue
    }
    row = row sprintf(" %14.1f", times[i, seed])
    ++seed_counts[i]
    total_times[i] += times[i, seed]
    if (expected == "") expected = digests[i, seed]
    if (digests[i, seed] != expected)
      problems = problems "  FAILED: " mode " has digest " digests[i, seed] ", expected " expected
    if (unannounced_counts[i, seed] != 0)
      problems = problems "  FAILED: " mode " counted " unannounced_counts[i, seed] " unannounced"
    if (i == 1 || !((1, seed) in digests) || times[1, seed] == 0) continue
    ratio = times[i, seed] / times[1, seed]
    if (ratio > worst_ratios[i]) {
      worst_ratios[i] = ratio
      worst_seeds[i] = seed
    }
  }
  if (problems != "") has_failed = 1
  if (problems != "" || (!is_quiet && expected != "")) print row "  " expected problems
}

END {
  mode_count = split(mode_list, modes, " ")
  heading = sprintf("%8s", "seed")
  for (i = 1; i <= mode_count; ++i) heading = heading sprintf(" %14s", modes[i] " (ms)")
  if (!is_quiet) print heading "  digest"
  for (seed = first_seed; seed <= last_seed; ++seed) compare_seed(seed)
  for (i = 1; i <= mode_count; ++i) {
    mode = modes[i]
    printf "%s: %d seeds completed in %.2f s", mode, seed_counts[i], total_times[i] / 1000
    if (i in worst_seeds)
      printf "; worst ratio to %s %.1f, at seed %d", modes[1], worst_ratios[i], worst_seeds[i]
    print ""
  }
  exit has_failed
}
