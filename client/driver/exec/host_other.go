//go:build !linux

package exec

import (
	"errors"

	"github.com/drover/drover/client/driver"
	"github.com/drover/drover/client/keeper"
	"github.com/drover/drover/client/keeper/jail"
)

func checkHost() error { return errors.New("needs Linux") }

func (*Driver) deviceRules(*driver.Task, uint64) []jail.DeviceRule { return nil }

func giveFiles(*driver.Task, *keeper.User) error { return nil }

func removeChroot(*driver.Task, map[string]string) error { return nil }
