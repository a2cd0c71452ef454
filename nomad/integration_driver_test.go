package nomad_test

import "github.com/drover/drover/nomad/model/driverconfig"

var _ = driverconfig.DefineFake(driverName)
