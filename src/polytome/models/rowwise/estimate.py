from polytome.models.rowwise.structure import RowStructure

encode_sample = RowStructure.encode_sample
