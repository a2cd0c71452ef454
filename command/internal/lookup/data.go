package lookup

// AllocData and StubData are what -json and -t print. They lack the methods that this
// package adds, which a user's template could otherwise call and come to depend on.
type (
	AllocData AllocInfo
	StubData  AllocStub
)

// StubsData converts a list for printing.
func StubsData(allocs []*AllocStub) []*StubData {
	data := make([]*StubData, len(allocs))
	for i, a := range allocs {
		data[i] = (*StubData)(a)
	}
	return data
}
