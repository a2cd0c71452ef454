package admit

var _ = addFeatures([]feature{
	{verdict: ignored, name: "`resources.secrets`", fields: "Resources.SecretsMB", note: "Drover does not size the secrets directory"},
})
