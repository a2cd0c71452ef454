package nomad_test

import "github.com/drover/drover/jobspec/driverconfig"

var _ = driverconfig.DefineFake(driverName)
