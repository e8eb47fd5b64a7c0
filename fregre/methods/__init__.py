"""The fitting methods, each with its learner, model, uncertainty, printout and saved form."""
