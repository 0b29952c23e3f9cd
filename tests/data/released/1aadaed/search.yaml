agent.learning_rate: {low: 1.0e-4, high: 1.0e-2, log: true}
