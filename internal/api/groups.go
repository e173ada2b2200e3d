package api

import (
	"cmp"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/afresh-retry/afresh"
)

const (
	// A scan stops after so many tasks unless told otherwise. On a broker each ten cost two requests.
	storeScan, brokerScan, maxScan = 50_000, 2_000, 100_000_000
	// maxCauses bounds a scan's memory. Tasks with later causes count as Other.
	maxCauses = 50_000
	mask      = "…"
	noError   = "(no error)"
)

func groups(c *call) error {
	usual := storeScan
	if isBroker(c.job.Describe()) {
		usual = brokerScan
	}
	limit, scan := c.number("limit", 50, MaxPage), c.number("scan", usual, maxScan)
	filter, err := c.filter()
	if err != nil {
		return err
	}
	filter.State = cmp.Or(filter.State, afresh.Dead)
	answer, byCause := Groups{Groups: []Group{}}, map[string]*Group{}
	for info, err := range c.job.List(c.r.Context(), filter) {
		if err != nil {
			return err
		}
		if answer.Partial = answer.Tasks == scan; answer.Partial {
			break
		}
		answer.Tasks++
		cause := causeOf(info)
		if byCause[cause] == nil && len(byCause) < maxCauses {
			byCause[cause] = &Group{Cause: cause, First: info.Updated.UTC()}
		}
		if group := byCause[cause]; group != nil {
			group.count(info)
		}
	}
	ranked := slices.SortedFunc(maps.Values(byCause), func(a, b *Group) int {
		return cmp.Or(b.Count-a.Count, strings.Compare(a.Cause, b.Cause))
	})
	answer.Other = answer.Tasks
	for _, group := range ranked[:min(limit, len(ranked))] {
		answer.Groups = append(answer.Groups, *group)
		answer.Other -= group.Count
	}
	return c.reply(http.StatusOK, answer)
}

func (g *Group) count(info afresh.Info) {
	g.Count++
	if info.Updated.Before(g.First) {
		g.First = info.Updated.UTC()
	}
	if !info.Updated.Before(g.Last) {
		g.Last, g.Key, g.Error = info.Updated.UTC(), info.Key, info.Error
	}
}

// causeOf is a task's error without what differs from task to task: its key, and words of five digits or more,
// such as ids, times and addresses. Status and result codes are shorter, and stay.
func causeOf(info afresh.Info) string {
	text := cmp.Or(info.Error, noError)
	if len(info.Key) > 3 && info.Error != "" {
		text = strings.ReplaceAll(text, info.Key, mask)
	}
	var cause strings.Builder
	copied := 0
	for start := 0; start < len(text); {
		end, digits := word(text, start)
		if digits >= 5 || digits > 0 && end-start >= 16 {
			cause.WriteString(text[copied:start])
			cause.WriteString(mask)
			copied = end
		}
		start = max(end, start+1)
	}
	if copied == 0 {
		return text
	}
	return cause.String() + text[copied:]
}

// word returns the end of the word that begins at start, and how many digits it has.
func word(text string, start int) (end, digits int) {
	digitAt := func(i int) bool { return i >= start && i < len(text) && '0' <= text[i] && text[i] <= '9' }
	for end = start; end < len(text); end++ {
		switch b := text[end]; {
		case digitAt(end):
			digits++
		case 'a' <= b && b <= 'z', 'A' <= b && b <= 'Z', b == '-', b == '_':
		case (b == '.' || b == ':') && digitAt(end-1) && digitAt(end+1):
		default:
			return end, digits
		}
	}
	return end, digits
}
