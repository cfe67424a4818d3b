"""The place to override `provider_factory`, for a provider that needs the project's own fixtures.

@pytest.fixture(scope="session")
def provider_factory(database):
    return lambda namespace: Store(namespace, database)
"""
