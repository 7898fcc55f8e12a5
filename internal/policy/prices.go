package policy

// Prices are the models' prices, in file order.
type Prices []Price

// Price is what a million tokens cost, in millionths of money.
type Price struct {
	Model       string // * stands for any text
	Input       int64
	Output      int64
	CachedInput int64
	CacheWrite  int64
}
