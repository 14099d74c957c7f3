package planner

// Stateless implements phases.StatelessActor.
func (Actor) Stateless() {}
