"""Reading and steering a page in the browser."""


def words(tab, selector):
    return " ".join(tab.locator(selector).first.inner_text().split())


def lines(tab, selector):
    return [" ".join(text.split()) for text in tab.locator(selector).all_inner_texts()]


def listed(tab):
    return tab.locator("#listing .meta > :first-child").all_inner_texts()


def follow(tab, action):
    """Do what changes the address, and wait until the page is drawn again."""
    old = tab.query_selector("main")
    action()
    tab.wait_for_function("old => !old.isConnected", arg=old)
