package command

import (
	"sync"
	"time"
)

// progressEvery is the least time between two reports of the same stage.
const progressEvery = 2 * time.Second

// pacer prints reports that supersede each other. One of a new stage is printed
// at once; of the others, only the latest in each period.
type pacer struct {
	print func(string)

	mu                   sync.Mutex
	stage, shown, latest string
	period               *time.Timer
}

func (p *pacer) report(stage, text string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.latest = text; p.period == nil || stage != p.stage {
		p.stage = stage
		p.show()
	}
}

// show prints what is new, and then begins a period.
func (p *pacer) show() {
	if p.period != nil {
		p.period.Stop()
	}
	if p.period = nil; p.latest == p.shown {
		return
	}
	p.print(p.latest)
	p.shown = p.latest
	p.period = time.AfterFunc(progressEvery, func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.show()
	})
}

// flush prints the report that is held back, if any. Nothing is printed later.
func (p *pacer) flush() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.show()
}
