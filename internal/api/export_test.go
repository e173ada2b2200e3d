package api

import "strings"

// Routes returns each route's query parameters, by its method and path.
func Routes() map[string][]string {
	routes := map[string][]string{}
	for _, r := range new(handler).table() {
		routes[r.method+" "+strings.Join(r.segments, "/")] = r.params
	}
	return routes
}
