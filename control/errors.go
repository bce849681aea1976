package control

// Kind classifies an Error. It travels as data.kind.
type Kind string

// The kinds of error.
const (
	Invalid     Kind = "invalid"
	Rejected    Kind = "rejected"
	NotFound    Kind = "not_found"
	Conflict    Kind = "conflict"
	Unsupported Kind = "unsupported"
	TooLarge    Kind = "too_large"
	Cancelled   Kind = "cancelled"
	// Failed is every other failure, such as a full disk or a busy mount.
	Failed Kind = "failed"
)

// Error is a call that failed.
type Error struct {
	// Message says what happened and what is safe.
	Message string `json:"message"`
	ErrorData
}

// ErrorData is the data member of a JSON-RPC error.
type ErrorData struct {
	Kind Kind `json:"kind"`
	// Remedy says what to do next.
	Remedy string `json:"remedy,omitempty"`
	// FailedPaths are the paths that stopped the operation.
	FailedPaths []PathReason `json:"failed_paths,omitempty"`
	// Output is what a failed check or agent printed.
	Output string `json:"output,omitempty"`
	// Result is what an agent's turn did before it failed.
	Result *AgentResult `json:"result,omitempty"`
}

// NewError returns an Error. The remedy may be empty.
func NewError(kind Kind, message, remedy string) *Error {
	return &Error{Message: message, ErrorData: ErrorData{Kind: kind, Remedy: remedy}}
}

func (e *Error) Error() string { return e.Message }

// PathReason is a path that was refused or left out, and why.
type PathReason struct {
	Path   Path   `json:"path"`
	Reason string `json:"reason"`
}
