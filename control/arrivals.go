package control

// Arrivals is what a commit of everything brings into one repository.
type Arrivals struct {
	// Commits has the newest of Repository.NewCommits, newest first.
	Commits List[ArrivingCommit] `json:"commits"`
	// Refs has the real refs that are created or moved.
	Refs List[RefMove] `json:"refs"`
	// Unseen has the first of the UnseenCount paths whose change in the commits is not in the pending diff.
	Unseen      List[PathReason] `json:"unseen"`
	UnseenCount int              `json:"unseen_count"`
	// TakenBack has the paths in which the commits hold what the owner took back. Commit refuses unless forced.
	TakenBack List[PathReason] `json:"taken_back"`
	// Problem says why the git state cannot land.
	Problem string `json:"problem,omitempty"`
}

// ArrivingCommit is a git commit that the session made or merged.
type ArrivingCommit struct {
	ID string `json:"id"`
	// Branch is the session's branch that has it; empty if only a tag or a detached HEAD does.
	Branch string `json:"branch"`
	// Ref is the real ref that will have it: that branch, or one below refs/stagefs/ if the branch cannot move.
	Ref     string `json:"ref"`
	Subject string `json:"subject"`
	// Paths has the first of the PathCount paths that it changes.
	Paths     List[Path] `json:"paths"`
	PathCount int        `json:"path_count"`
}

// RefMove is a real ref that a commit creates or moves. Old is empty for a new one. For HEAD, a
// value is the full name of a branch, or a commit if it is detached.
type RefMove struct {
	Name string `json:"name"`
	Old  string `json:"old"`
	New  string `json:"new"`
}
