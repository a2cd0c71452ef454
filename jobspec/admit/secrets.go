package admit

var _ = addFeatures([]feature{
	{verdict: honoured, name: "`resources.secrets`", fields: "Resources.SecretsMB"},
})
