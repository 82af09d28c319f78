"""The people, samples and pairs behind the errors. Only `inspect` uses this, and only it gives ids."""
