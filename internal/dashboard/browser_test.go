package dashboard_test

import (
	"context"
	"fmt"
	"os"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/afresh-retry/afresh/internal/rig"
)

// A browser is one tab of headless Chromium, used as a person would use it.
type browser struct {
	t   *testing.T
	ctx context.Context
}

// openBrowser fails the test at any uncaught exception or breach of the content security policy.
func openBrowser(t *testing.T) *browser {
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(rig.Tool(t, "chromium")), chromedp.WSURLReadTimeout(rig.Patience), chromedp.WindowSize(1200, 900),
		chromedp.DisableGPU, chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0))
	ctx, stop := chromedp.NewExecAllocator(context.Background(), options...)
	ctx, _ = chromedp.NewContext(ctx)
	messages, read := chromedp.Console(ctx), make(chan struct{})
	go func() {
		defer close(read)
		for message, err := range messages {
			if err != nil {
				return
			}
			if message.IsException() || message.Source == "security" {
				t.Errorf("the browser's console says: %s", message)
			}
		}
	}()
	t.Cleanup(func() { stop(); <-read })
	return &browser{t, ctx}
}

func (b *browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, rig.Patience)
	defer cancel()
	if err := chromedp.Do(ctx, steps...); err != nil {
		b.t.Fatal(err)
	}
}

// await waits until an expression is true.
func (b *browser) await(expression string) {
	b.t.Helper()
	if _, err := chromedp.Run(b.ctx, chromedp.Poll[bool]("Boolean("+expression+")", chromedp.WithPollingTimeout(rig.Patience))); err != nil {
		text, _ := chromedp.Run(b.ctx, chromedp.Evaluate[string]("document.body.innerText"))
		b.t.Fatalf("waiting for %s: %v\n%s", expression, err, text)
	}
}

func find(selector, text string) string {
	return fmt.Sprintf(`!document.querySelector("[aria-busy]") && [...document.querySelectorAll(%q)].find((e) => e.textContent.includes(%q))`, selector, text)
}

func (b *browser) see(selector string, texts ...string) {
	b.t.Helper()
	for _, text := range texts {
		b.await(find(selector, text))
	}
}

// press moves the focus to a link or button, and presses Enter.
func (b *browser) press(selector, text string) {
	b.t.Helper()
	b.await(fmt.Sprintf("((e) => e && (e.focus(), document.activeElement === e))(%s)", find(selector, text)))
	b.do(chromedp.KeyEvent(kb.Enter))
}

// answer presses a dialog's button, and waits for the dialog to go.
func (b *browser) answer(label string) {
	b.t.Helper()
	b.press("dialog button", label)
	b.await(`!document.querySelector("dialog")`)
}

// enter types a line.
func (b *browser) enter(text string) {
	b.t.Helper()
	b.do(chromedp.KeyEvent(text + kb.Enter))
}

// search uses the shortcut. Unlike a keyboard, chromedp types the slash even though the page has taken the key.
func (b *browser) search(key string) {
	b.t.Helper()
	b.enter("/" + kb.Backspace + key)
}
