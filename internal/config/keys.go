package config

import (
	"fmt"
	"slices"
	"strings"
)

// The keys of each mapping. afresh.schema.json lists the same ones.
var (
	topKeys = []string{"listen", "token", "data", "jobs"}

	handlerKeys = []string{"poll", "deliver", "republish"}
	// workerKeys mean nothing to a job without a handler.
	workerKeys = []string{"on_success", "on_failure", "concurrency", "timeout", "grace", "jitter", "deadline", "rate", "breaker", "unanswered"}
	jobKeys    = slices.Concat([]string{"queue", "dead", "ledger", "key", "schedule", "keep"}, handlerKeys, workerKeys)

	requestKeys   = []string{"method", "headers", "oauth2"}
	callbackKeys  = slices.Concat([]string{"url", "exec", "timeout"}, requestKeys)
	deliverKeys   = slices.Concat(callbackKeys, []string{"body"})
	pollKeys      = slices.Concat(deliverKeys, []string{"success", "failure", "pending"})
	oauth2Keys    = []string{"token_url", "client_id", "client_secret", "scopes", "params"}
	breakerKeys   = []string{"failures", "cooldown"}
	republishKeys = []string{"topics"}
)

// unknownKey is the fix for a key that is not among the known ones.
func unknownKey(key string, known []string) string {
	for _, level := range []struct {
		keys  []string
		where string
	}{
		{topKeys, "at the top of the file"}, {jobKeys, "directly under a job's name"},
		{callbackKeys, "under poll, deliver or a callback"}, {deliverKeys, "under poll or deliver"}, {pollKeys, "under poll"},
	} {
		if slices.Contains(level.keys, key) {
			return "it belongs " + level.where + ": check the indentation"
		}
	}
	return suggest(key, known)
}

// suggest names the choice that was probably meant, or else all of them.
func suggest(typed string, choices []string) string {
	typed = strings.ToLower(typed[:min(len(typed), 100)])
	best, fewest := "", len(typed)/4+2
	for _, choice := range choices {
		if n := edits(typed, strings.ToLower(choice)); n < fewest {
			best, fewest = choice, n
		}
	}
	if best != "" {
		return fmt.Sprintf("did you mean %q?", best)
	}
	return "choose from " + strings.Join(choices, ", ")
}

// edits counts the insertions, deletions, replacements and swaps of neighbours that turn a into b.
func edits(a, b string) int {
	cost := make([][]int, len(a)+1)
	for i := range cost {
		cost[i] = make([]int, len(b)+1)
		for j := range cost[i] {
			switch {
			case i == 0 || j == 0:
				cost[i][j] = i + j
			case a[i-1] == b[j-1]:
				cost[i][j] = cost[i-1][j-1]
			case i > 1 && j > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1]:
				cost[i][j] = 1 + min(cost[i-2][j-2], cost[i-1][j], cost[i][j-1])
			default:
				cost[i][j] = 1 + min(cost[i-1][j-1], cost[i-1][j], cost[i][j-1])
			}
		}
	}
	return cost[len(a)][len(b)]
}
