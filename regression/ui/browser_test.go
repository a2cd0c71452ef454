// Package ui tests the web UI in Chromium, against real agents.
package ui

import (
	"context"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
	"github.com/shoenig/test"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/regression/harness"
)

var screenshots = flag.String("screenshots", "", "save each page in light, dark and at phone width, in this directory")

func TestMain(m *testing.M) { harness.Main(m) }

// browser is shared by all tests, and ends with the harness's sandbox.
var browser struct {
	once sync.Once
	ctx  context.Context
	err  error
}

// startBrowser keeps all of Chromium's files in dir.
func startBrowser(dir string) (context.Context, error) {
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath("chromium"), chromedp.DisableGPU, chromedp.WSURLReadTimeout(harness.Patience),
		chromedp.UserDataDir(filepath.Join(dir, "chromium")), chromedp.Env("HOME="+dir, "TMPDIR="+dir),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0),
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true), chromedp.Flag("no-proxy-server", true),
		// A browser treats localhost as secure. These names show how it treats any other plain HTTP address.
		chromedp.Flag("host-resolver-rules", "MAP *.test 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"),
	)
	ctx, _ := chromedp.NewExecAllocator(context.Background(), options...)
	ctx, _ = chromedp.NewContext(ctx)
	return ctx, chromedp.Do(ctx)
}

// A tab fails its test if the console shows a script's error or a breach of the content security policy.
type tab struct {
	t    testing.TB
	ctx  context.Context
	base string

	mu       sync.Mutex
	problems []string
	// expected lists parts of the failed requests' messages that the test provokes.
	expected []string
}

func newTab(t testing.TB, c *harness.Cluster, expected ...string) *tab {
	harness.RequireProgram(t, "chromium")
	// The harness removes the clusters' common directory when the run ends.
	browser.once.Do(func() { browser.ctx, browser.err = startBrowser(filepath.Dir(c.Dir)) })
	must.NoError(t, browser.err)
	ctx, cancel := chromedp.NewContext(browser.ctx)
	must.NoError(t, chromedp.Do(ctx))
	b := &tab{t: t, ctx: ctx, base: c.Server().URL(), expected: expected}
	messages := chromedp.Console(ctx)
	go func() {
		for message, err := range messages {
			if err != nil {
				return
			}
			b.note(message)
		}
	}()
	t.Cleanup(func() {
		cancel()
		b.mu.Lock()
		defer b.mu.Unlock()
		test.Eq(t, "", strings.Join(b.problems, "\n"))
	})
	b.do(chromedp.EmulateViewport(1280, 800))
	_, err := chromedp.Call(ctx, emulation.SetFocusEmulationEnabled, emulation.SetFocusEmulationEnabledParams{Enabled: true})
	must.NoError(t, err)
	return b
}

// allowName is the configuration that byName needs.
const allowName = `http_allowed_hosts = ["agent.test"]` + "\n"

// byName makes the tab reach the agent as it would another machine.
func (b *tab) byName() *tab {
	b.base = strings.Replace(b.base, "127.0.0.1", "agent.test", 1)
	return b
}

func (b *tab) note(message chromedp.ConsoleMessage) {
	line := message.Text + " " + message.URL
	provoked := slices.ContainsFunc(b.expected, func(part string) bool { return strings.Contains(line, part) })
	if provoked || message.Type != chromedp.ConsoleError && message.Type != chromedp.ConsoleException {
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.problems = append(b.problems, line)
}

func (b *tab) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, harness.Patience)
	defer cancel()
	must.NoError(b.t, chromedp.Do(ctx, steps...))
}

func evaluate[T any](b *tab, script string, args ...any) (T, error) {
	ctx, cancel := context.WithTimeout(b.ctx, harness.Patience)
	defer cancel()
	return chromedp.Run(ctx, chromedp.Evaluate[T](fmt.Sprintf(script, args...), chromedp.EvalAwaitPromise))
}

// await waits until a script is true. Errors only mean that a page is loading.
func (b *tab) await(script string, args ...any) {
	b.t.Helper()
	for began := time.Now(); ; time.Sleep(25 * time.Millisecond) {
		done, err := evaluate[bool](b, "Boolean("+script+")", args...)
		if done {
			return
		}
		if time.Since(began) > harness.Patience {
			text, _ := evaluate[string](b, "location.href + '\\n' + document.body.innerText")
			b.t.Fatalf("waited for %s (%v) at %s", fmt.Sprintf(script, args...), err, text)
		}
	}
}

// open loads a page below /ui/.
func (b *tab) open(page string) {
	b.t.Helper()
	b.do(chromedp.Navigate(b.base + "/ui/" + page))
}

// visit goes to a page as the back button would, which is quicker than loading it.
func (b *tab) visit(page string) {
	b.t.Helper()
	b.await(`document.querySelector('main')?.setAttribute('data-old', '') ?? document.querySelector('main')`)
	b.await(`history.pushState(null, '', %q) ?? dispatchEvent(new PopStateEvent('popstate'))`, "/ui/"+page)
	b.await(`document.querySelector('main:not([data-old])')`)
}

// sees waits until one element that the selector finds shows all of the texts.
func (b *tab) sees(selector string, texts ...string) {
	b.t.Helper()
	condition := "true"
	for _, text := range texts {
		condition += fmt.Sprintf(" && e.innerText.includes(%q)", text)
	}
	b.await(`[...document.querySelectorAll(%q)].some((e) => %s)`, selector, condition)
}

func (b *tab) text(selector string) string {
	b.t.Helper()
	text, err := evaluate[string](b, `document.querySelector(%q).innerText`, selector)
	must.NoError(b.t, err)
	return text
}

// press clicks the control with this text: in the dialog, if one is open.
func (b *tab) press(text string) {
	b.t.Helper()
	b.await(`((e) => e && !e.click())([...(document.querySelector('dialog[open]') ?? document).querySelectorAll('a, button:enabled')].find((e) => e.innerText.trim() === %q))`, text)
}

// confirm presses a dialog's button, and waits until the action has succeeded.
func (b *tab) confirm(verb string) {
	b.t.Helper()
	b.sees("dialog[open] button", verb)
	b.press(verb)
	b.await(`!document.querySelector('dialog')`)
}

func (b *tab) fill(selector, text string) {
	b.t.Helper()
	b.await(`((e) => e && Object.assign(e, {value: %q}).dispatchEvent(new Event('input')))(document.querySelector(%q))`, text, selector)
}

// inspect waits for a whole page, checks that it fits a phone, and saves it if -screenshots is set.
func (b *tab) inspect(name string) {
	b.t.Helper()
	b.await(`document.querySelector('main') && !document.querySelector('.loading')`)
	b.save(name, "light")
	b.save(name, "dark")
	b.do(chromedp.EmulateViewport(390, 800))
	b.await(`innerWidth === 390 && document.documentElement.scrollWidth <= innerWidth`)
	b.save(name, "phone")
	b.do(chromedp.EmulateViewport(1280, 800))
}

func (b *tab) save(name, look string) {
	if *screenshots == "" {
		return
	}
	b.await(`document.documentElement.dataset.theme = %q`, look)
	picture, err := chromedp.Run(b.ctx, chromedp.FullScreenshot(100))
	must.NoError(b.t, err)
	must.NoError(b.t, os.WriteFile(filepath.Join(*screenshots, name+"-"+look+".png"), picture, 0o600))
}
