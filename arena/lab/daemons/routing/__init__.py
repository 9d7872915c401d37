"""The protocols that FRR speaks. Each is a subclass of `router.Protocol`, in a file of this folder."""
