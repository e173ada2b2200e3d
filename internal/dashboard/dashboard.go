// Package dashboard serves the web pages. They hold no data: their scripts call the HTTP API, as any client does.
package dashboard

import (
	"embed"
	"net/http"
	"path"
	"strings"
)

// Assets is the path under which everything but the page at "/" is served.
const Assets = "/assets/"

// Trusted Types makes the browser refuse to parse any string as HTML, so a payload cannot become markup.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; font-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"

//go:embed index.html assets
var files embed.FS

// Handler serves "/" and [Assets].
func Handler() http.Handler {
	server := http.FileServerFS(files)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/" && strings.HasSuffix(r.URL.Path, "/") {
			http.NotFound(w, r)
			return
		}
		header := w.Header()
		header.Set("Content-Security-Policy", policy)
		header.Set("Referrer-Policy", "same-origin")
		header.Set("Cache-Control", "no-cache")
		// Windows takes types from its registry, which may call a script plain text.
		if path.Ext(r.URL.Path) == ".js" {
			header.Set("Content-Type", "text/javascript; charset=utf-8")
		}
		server.ServeHTTP(w, r)
	})
}
