FROM python:3.15-slim AS build
WORKDIR /build
COPY pyproject.toml constraints.txt README.md ./
COPY services services
COPY shared shared
RUN python -m venv --without-pip /opt/workyard
RUN python -m pip --python /opt/workyard/bin/python install --no-cache-dir --constraint constraints.txt .

FROM python:3.15-slim
COPY --from=build /opt/workyard /opt/workyard
ENV PATH=/opt/workyard/bin:$PATH
USER 10001:10001
EXPOSE 8640
ENTRYPOINT ["workyard"]
CMD ["serve", "all", "--host", "0.0.0.0", "--port", "8640"]
