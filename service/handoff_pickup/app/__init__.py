"""The use cases, with every rule about consent, paging and claims."""
