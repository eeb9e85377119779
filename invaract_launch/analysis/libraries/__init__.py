"""Models of library calls whose results matter: one file for each library, and one small function for each call.

A model is registered by the call's public name. A method is named for its receiver's kind: `dict.get`, `list.append`,
`str.split`. Code that every job runs imports these modules inside the function that needs them, to save start-up time.
"""
