package ledger

// Parts groups a list of plans by part. Each group has its best plan first.
func Parts(plans []Plan) (parts [][]Plan) {
	for from, i := 0, 1; i <= len(plans); i++ {
		if i == len(plans) || plans[i].Part != plans[from].Part {
			parts, from = append(parts, plans[from:i:i]), i
		}
	}
	return parts
}
