"""The judgement: drift, decision, brief and context, as functions over values."""
