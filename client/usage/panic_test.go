package usage

import (
	"context"
	"testing"

	"github.com/shoenig/test/must"

	"github.com/drover/drover/client/driver"
)

type panickingMeter struct{}

func (panickingMeter) Usage(context.Context, driver.TaskID) (driver.Usage, error) { panic("broken") }

func TestPanicOfADriverIsThatTasksError(t *testing.T) {
	_, err := new(Gauges).Readings(t.Context(), []Task{{ID: driver.TaskID{Task: "web"}, Meter: panickingMeter{}}}, 1000)
	must.ErrorContains(t, err, `measuring task "web": internal error`)
}
