package admit

var _ = addFeatures([]feature{
	{verdict: refused, name: "`volume`, `volume_mount`", fields: "TaskGroup.Volumes.* Task.VolumeMounts.*", note: notBuilt},
	{verdict: refused, name: "`csi_plugin`", fields: "Task.CSIPluginConfig.*", note: notBuilt},
})
