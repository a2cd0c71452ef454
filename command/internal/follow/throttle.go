package follow

import (
	"sync"
	"time"
)

// progressInterval is the least time between two reports of the same stage.
const progressInterval = 2 * time.Second

// A throttle limits how often a progress report is printed. The first report of a stage
// is printed at once; after that, only the latest in each progressInterval.
type throttle struct {
	print func(string)

	mu                   sync.Mutex
	stage, shown, latest string
	timer                *time.Timer
}

func (p *throttle) report(stage, text string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.latest = text; p.timer == nil || stage != p.stage {
		p.stage = stage
		p.show()
	}
}

// show prints the latest report if it is new, and then starts the timer.
func (p *throttle) show() {
	if p.timer != nil {
		p.timer.Stop()
	}
	if p.timer = nil; p.latest == p.shown {
		return
	}
	p.print(p.latest)
	p.shown = p.latest
	p.timer = time.AfterFunc(progressInterval, func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.show()
	})
}

// flush prints the report that is held back, if any. Nothing is printed later.
func (p *throttle) flush() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.show()
}
